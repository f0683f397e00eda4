"""Shell completion. On each Tab, a shell's script runs `codex-review __complete`, which prints the candidates."""
