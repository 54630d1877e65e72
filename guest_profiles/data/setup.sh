set -eu

# Or the first plot of every session would wait for the list of fonts to be made.
for user in root "$GUEST_USER"; do
  runuser -u "$user" -- env HOME="$(getent passwd "$user" | cut -d: -f6)" python3 -c 'import matplotlib.font_manager'
done
