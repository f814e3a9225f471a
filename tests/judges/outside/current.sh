# Unpacks Debian sid's Intel drivers and tools into `files`, with a launcher for them.
set -eu
packages="intel-ocloc intel-opencl-icd libc6 libgcc-s1 libigc2 libigc2-tools libigdfcl2 libigdgmm12 libstdc++6
libtbb12 libtbbmalloc2 libze-dev libze-intel-gpu-raytracing libze-intel-gpu1 libze1 libzstd1 zlib1g"
archive=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' | grep -v security | head -n 1)
mkdir -p files/vendors state/lists/partial
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $archive sid main" >sid.list
cat >apt.conf <<CONF
Dir::Etc::SourceList "$PWD/sid.list"; Dir::Etc::SourceParts "-"; Dir::State::Lists "$PWD/state/lists";
Dir::State::Status "/dev/null"; Dir::Cache "$PWD/state"; APT::Sandbox::User "$(id -un)";
CONF
apt-get -qq -c apt.conf update
# shellcheck disable=SC2086
apt-get -qq -c apt.conf download $packages
for package in ./*.deb; do dpkg-deb --extract "$package" files; done

echo libigdrcl.so >files/vendors/intel.icd
# They need a newer C library than the system's, and so its loader.
cat >files/launch <<'LAUNCH'
#!/bin/sh
root=$(dirname "$0")
libraries=$root/usr/lib/x86_64-linux-gnu
for program in "$root/usr/bin/$1" "$root/usr/bin/$1"-[0-9]* "$(command -v "$1")"; do
    [ -f "$program" ] && break
done
shift
# A program that looks for its data beside its executable looks beside the loader.
loader=$libraries/ld-linux-x86-64.so.2
[ -z "$LOADER_COPY" ] || { cp "$loader" "$LOADER_COPY" && loader=$LOADER_COPY; }
OCL_ICD_VENDORS=$root/vendors exec "$loader" \
    --library-path "${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$libraries:$libraries/intel-opencl" "$program" "$@"
LAUNCH
chmod +x files/launch
