# image_layer.sh FILE DIGEST INSTRUCTION
# Lays one layer of a container image over the others. The last two arguments are for the report.
root=/var/lib/image/root
layer=$1

# Some builders leave out the zeros that end a tar, which container engines do not miss.
content() {
  gzip --decompress --stdout --force "$layer"
  printf %02048d 0 | tr 0 '\0'
}

remove_what_it_hides() {
  content 2> /dev/null | tar --list --ignore-zeros --quoting-style=literal --wildcards '*.wh.*' 2> /dev/null | while IFS= read -r name; do
    path=$root/$name
    cd -P "${path%/*}" 2> /dev/null || continue
    case $PWD/ in "$root"/*) ;; *) continue ;; esac  # A link may have led outside.
    base=${path##*/}
    case $base in
    .wh..wh..opq) rm -rf ./* ./.[!.]* ./..?* ;;
    .wh.?*) rm -rf "./${base#.wh.}" ;;
    esac
  done
}

# That goes first, since it may also bring files of those names. The first layer has nothing to hide.
set -- $root/*
[ ! -e "$1" ] || remove_what_it_hides
content | tar --extract --ignore-zeros --numeric-owner --same-permissions --warning=none --exclude='.wh.*' --directory $root
