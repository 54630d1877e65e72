# Each loader goes where its emulator looks first, and each set of libraries where its loader does.
set -eu

while read -r cpu triplet; do
  ln -s "/usr/$triplet/lib" "/usr/lib/$triplet"
  for folder in lib lib64; do
    mkdir -p "/etc/qemu-binfmt/$cpu/$folder"
    find "/usr/$triplet" -name 'ld*.so.*' -type f -exec ln -sf {} "/etc/qemu-binfmt/$cpu/$folder/" ';'
  done
done <<LIST
arm arm-linux-gnueabi
arm arm-linux-gnueabihf
aarch64 aarch64-linux-gnu
mips mips-linux-gnu
mipsel mipsel-linux-gnu
mips64 mips64-linux-gnuabi64
mips64el mips64el-linux-gnuabi64
LIST
