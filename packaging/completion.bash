#!/usr/bin/env bash
# Completion for memrec and memrep. Options and keys come from the command itself.

# _memrec_offer WORD CHOICE...: completes the last item of the comma-separated WORD.
_memrec_offer() {
    local before=${1%"${1##*[,+]}"}
    mapfile -t COMPREPLY < <(compgen -P "$before" -W "${*:2}" -- "${1#"$before"}")
}

# Sets `option` to the option that the word under the cursor is the value of, if any.
_memrec_find_option() {
    local at=$((COMP_CWORD - 1))
    [[ $word == = ]] && word=
    [[ ${COMP_WORDS[at]} == = ]] && at=$((at - 1))
    option=${COMP_WORDS[at]}
}

_memrec_complete() {
    local command=$1 word=$2 option
    _memrec_find_option
    # shellcheck disable=SC2046 # Each name is a word.
    case ${command##*/}:$option in
    memrep:-s | memrep:--sort | memrep:-F | memrep:--fields | memrep:--order-by)
        _memrec_offer "$word" $("$command" --list-keys)
        ;;
    *:-t | *:--type | memrep:--op) _memrec_offer "$word" load store ;;
    memrep:--format) _memrec_offer "$word" table csv json folded ;;
    memrec:--source) _memrec_offer "$word" auto hardware timer ptrace ;;
    *)
        if [[ $word == -* ]]; then
            _memrec_offer "$word" $("$command" --help | sed -nE 's/^  (-., |    )(--[a-z-]+).*/\2/p')
        elif [[ $command == *memrec && $option != -[oG] && $option != --[a-z]* && $word ]]; then
            mapfile -t COMPREPLY < <(compgen -c -- "$word")
        fi
        ;;
    esac
}

complete -o default -F _memrec_complete memrec memrep
