# Gives a bash sample the random draws of a variation. Once it is unset, RANDOM is an ordinary variable.
if [ -n "${VARIED_NUMBER:-}" ]; then
    unset RANDOM
    RANDOM=$VARIED_NUMBER
fi
unset BASH_ENV
