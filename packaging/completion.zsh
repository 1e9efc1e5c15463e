#compdef memrec memrep
# Options and keys come from the command itself.

local command=$words[1] line short long value action
local -a specs

for line in ${(f)"$($command --help)"}; do
    [[ $line =~ '^  (-(.), |    )--([a-z-]+)( [^ ]+)? *(.*)' ]] || continue
    short=$match[2] long=$match[3] value=$match[4]
    case $service:$long in
    memrep:sort | memrep:fields | memrep:order-by)
        action="_sequence compadd - ${(j: :)${(f)"$($command --list-keys)"}//:/\\:}" ;;
    *:type | memrep:op) action='_sequence compadd - load store' ;;
    memrep:format) action='(table csv json folded)' ;;
    memrec:source) action='(auto hardware timer ptrace)' ;;
    *) action=_files ;;
    esac
    specs+=("--$long${value:+=}${value:+:$long:$action}")
    [[ $short ]] && specs+=("-$short${value:++}${value:+:$long:$action}")
done

[[ $service == memrec ]] && specs+=('(-)*::command:_normal')
_arguments -S $specs
