# Sourced by demo.sh and test.sh: makes .venv, with the package and the extras named in $1, and enters it.
cd "$(dirname "${BASH_SOURCE[0]}")/.."
[ -x .venv/bin/pip ] || "${PYTHON:-python3}" -m venv .venv
source .venv/bin/activate

stamp=".venv/installed$1"
if ! cmp -s setup.cfg "$stamp"; then
    echo "Installing into .venv. The first time takes a few minutes."
    # setuptools would print a banner about every editable install.
    PYTHONWARNINGS="ignore:Editable installation" pip install --quiet --editable ".$1"
    cp setup.cfg "$stamp"
fi
