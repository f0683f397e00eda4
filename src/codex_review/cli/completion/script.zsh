#compdef codex-review

_codex_review() {
    local -a lines values labels expl
    local program=${(Q)words[1]} result=1
    lines=("${(@f)$("${program/#\~/$HOME}" __complete zsh "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
    values=("${(@)${(@)lines[2,-1]}%%$'\t'*}")
    labels=("${(@)${(@)lines[2,-1]}/$'\t'/  }")
    # `_describe` would reorder the candidates that have the same description.
    (($#lines > 1)) && _wanted -V arguments expl argument compadd -l -d labels -a values && result=0
    if [[ $lines[1] == paths ]]; then
        compset -P 1 '--*='
        _files && result=0
    fi
    return result
}

if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
    _codex_review "$@"
else
    compdef _codex_review codex-review
fi
