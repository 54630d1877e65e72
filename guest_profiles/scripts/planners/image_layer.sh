# image_layer.sh FILE DIGEST INSTRUCTION
# Lays one layer of a container image over the others. The last two arguments are for the report.
root=/var/lib/image/root
layer=$1

# Some builders leave out the zeros that end a tar, which container engines do not miss.
content() {
  case $layer in
  *.zst) /usr/lib/apt/apt-helper cat-file "$layer" ;;  # It is the one program in every guest that reads zstd.
  *) gzip --decompress --stdout --force "$layer" ;;
  esac
  printf %02048d 0 | tr 0 '\0'
}

enter_parent_of() {
  cd -P "${1%/*}" 2> /dev/null || return
  case $PWD/ in "$root"/*) ;; *) return 1 ;; esac  # A link may have led outside.
}

remove_what_it_hides() {
  content 2> /dev/null | tar --list --ignore-zeros --quoting-style=literal --wildcards '*.wh.*' 2> /dev/null | while IFS= read -r name; do
    path=$root/$name
    enter_parent_of "$path" || continue
    base=${path##*/}
    case $base in
    .wh..wh..opq) rm -rf ./* ./.[!.]* ./..?* ;;
    .wh.?*) rm -rf "./${base#.wh.}" ;;
    esac
  done
}

extract() {
  content | LC_ALL=C tar --extract --ignore-zeros --numeric-owner --same-permissions --warning=none \
    --quoting-style=literal --exclude='.wh.*' --directory $root
}

# A layer may put a link or a file in the place of a folder. tar refuses that, and names the place.
remove_folders_in_the_way() {
  while IFS= read -r line; do
    case $line in "tar: "*": Cannot "*": File exists" | "tar: "*": Cannot "*": Directory not empty") ;; *) continue ;; esac
    name=${line#tar: }
    path=$root/${name%%: Cannot *}
    enter_parent_of "$path" && rm -rf "./${path##*/}"
  done
}

# That goes first, since it may also bring files of those names. The first layer has nothing to hide.
set -- $root/*
[ ! -e "$1" ] || remove_what_it_hides
complaints=$(extract 2>&1) && exit
printf '%s\n' "$complaints" | remove_folders_in_the_way
extract
