function __codex_review_complete
    set -l words (commandline --tokenize --current-process --cut-at-cursor)
    set -l token (commandline --current-token --cut-at-cursor)
    set -l current_word (string unescape -- "$token")
    set -l program (string replace --regex -- '^~' $HOME $words[1])
    command --query $program; or return
    set -l lines (command $program __complete fish $words[2..] "$current_word" 2>/dev/null)
    string join -- \n $lines[2..]
    if test "$lines[1]" = paths
        # For a command without completions, fish completes file names.
        complete --do-complete "__codex_review_paths $token"
    end
end

complete --command codex-review --erase
complete --command codex-review --no-files --keep-order --arguments '(__codex_review_complete)'
