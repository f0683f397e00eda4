_codex_review() {
    local kind candidate
    COMPREPLY=()
    {
        read -r kind
        while IFS= read -r candidate; do COMPREPLY+=("$candidate"); done
    } < <("${1/#\~/$HOME}" __complete bash "${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null)
    # bash 3.2 has no compopt, and nosort requires 4.4.
    compopt -o nosort 2>/dev/null
    if [[ $kind != paths ]]; then
        compopt +o default 2>/dev/null
    elif ((${#COMPREPLY[@]})); then
        # `-o default` completes file names only if COMPREPLY is empty.
        while IFS= read -r candidate; do
            COMPREPLY+=("$candidate")
            compopt -o filenames 2>/dev/null
        done < <(compgen -f -- "$2")
    fi
    return 0
}
complete -o default -F _codex_review codex-review
