# image_layer.sh FILE DIGEST INSTRUCTION
# Lays one layer of a container image over the others. The last two arguments are for the report.
root=/var/lib/image/root

# What it hides goes first, since it may also bring files of those names.
tar --list --quoting-style=literal --file "$1" --wildcards '*.wh.*' 2> /dev/null | while IFS= read -r name; do
  path=$root/$name
  cd -P "${path%/*}" 2> /dev/null || continue
  case $PWD/ in "$root"/*) ;; *) continue ;; esac  # A link may have led outside.
  base=${path##*/}
  case $base in
  .wh..wh..opq) rm -rf ./* ./.[!.]* ./..?* ;;
  .wh.?*) rm -rf "./${base#.wh.}" ;;
  esac
done
exec tar --extract --numeric-owner --same-permissions --warning=none --exclude='.wh.*' --directory $root --file "$1"
