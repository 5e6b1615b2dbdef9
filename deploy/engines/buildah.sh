# How deploy/check-image drives buildah, with no daemon and no image registry.

if [[ $EUID != 0 ]] || ! hash buildah debootstrap micromamba; then
    echo "Without a Docker engine this needs root, buildah, debootstrap and micromamba." >&2
    exit 1
fi

export STORAGE_DRIVER=vfs BUILDAH_ISOLATION=chroot
base=localhost/moonfit-stand-in-base
certificates=/etc/ssl/certs/ca-certificates.crt
work=$(mktemp -d)
runner=

# Debian with conda-forge's Python, in place of the official image. Made once, and kept.
make_base() {
    local root=$work/base container
    debootstrap --variant=minbase --include=ca-certificates bookworm "$root" >/dev/null
    micromamba create --quiet --yes --always-copy --prefix "$root/opt/python" \
        --relocate-prefix /opt/python --override-channels --channel conda-forge \
        "python=$(<.python-version)"
    rm -rf "$root"/var/cache/apt/archives/*.deb "$root"/var/lib/apt/lists/*
    container=$(buildah from scratch)
    buildah add --quiet "$container" "$root" /
    buildah config --env PATH=/opt/python/bin:/usr/sbin:/usr/bin \
        --env "SSL_CERT_FILE=$certificates" "$container"
    buildah commit --quiet --rm --format docker "$container" "$base"
}

build() {
    buildah inspect --type image "$base" >/dev/null 2>&1 || make_base
    buildah bud --format docker --pull-never --volume "$certificates:$certificates:ro" \
        --build-arg "BASE=$base" --build-arg "EXTRA=$extra" --tag "$image" .
}

start() {
    local command
    buildah rm "$name" >/dev/null 2>&1 || true
    buildah from --pull-never --name "$name" "$image" >/dev/null
    # Our folder replaces the volume that buildah would make. As in Docker, it starts as the image's.
    buildah config --volume /data- "$name"
    [[ -d $work/data ]] || cp --archive "$(buildah mount "$name")/data" "$work/data"
    mapfile -t command < <(configured Cmd | grep .)
    inside sh -c 'echo $$ >/data/pid && exec "$@"' - "${command[@]}" >"$work/log" 2>&1 &
    runner=$!
}

# The container shares this machine's network, so it keeps to loopback.
inside() {
    buildah run "${settings[@]}" --env MOONFIT_HOST=127.0.0.1 --volume "$work/data:/data" \
        "$name" -- "$@" </dev/null
}

configured() {
    buildah inspect --type image --format "{{range .Docker.Config.$1}}{{println .}}{{end}}" "$image"
}

stop() {
    local server stopping=$runner
    runner=
    server=$(<"$work/data/pid")
    kill -TERM "$server"
    timeout 10 tail --pid "$server" --sleep-interval 0.1 --follow /dev/null || kill -KILL "$server"
    wait "$stopping"
}

logs() { cat "$work/log"; }

clean_up() {
    [[ -z $runner ]] || stop || true
    buildah rm "$name" >/dev/null 2>&1 || true
    buildah rmi "$image" >/dev/null 2>&1 || true
    rm -rf --one-file-system "$work"
}
