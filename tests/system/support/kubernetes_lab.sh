#!/usr/bin/env bash
# A real Kubernetes in namespaces of its own, which needs no root and leaves nothing behind.
# usage: kubernetes_lab.sh TOOLS NODE...
# A node's first letter is its zone. It prints "ready", then ends each node whose name it reads,
# and ends itself with its input. The kubeconfig and the logs are in its own /run/lab.
set -euo pipefail

lab=/run/lab
# The control plane has the address of the `kubernetes` Service, so pods need no kube-proxy.
network=10.96.0
api=$network.1

await() {
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < 240)) || { echo "never came true: $*" >&2 && tail "$lab"/*.log >&2 && exit 1; }
    sleep 0.2
  done
}

# A node keeps its not-ready taint for a moment after it has become Ready.
no_node_is_tainted() {
  local taints
  taints=$(kubectl get nodes --output='jsonpath={.items[*].spec.taints}') && [[ -z $taints ]]
}

start_control_plane() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >"$lab/tokens"
  openssl genrsa -out "$lab/accounts.key" 2048 2>/dev/null
  cat >"$KUBECONFIG" <<END
apiVersion: v1
kind: Config
current-context: lab
contexts: [{ name: lab, context: { cluster: lab, user: admin } }]
users: [{ name: admin, user: { token: "$token" } }]
clusters: [{ name: lab, cluster: { server: "https://$api", certificate-authority: apiserver.crt } }]
END
  etcd --data-dir="$lab/etcd" &>"$lab/etcd.log" &
  kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir="$lab" --secure-port=443 \
    --advertise-address="$api" --service-cluster-ip-range="$network.0/28" \
    --authorization-mode=RBAC --token-auth-file="$lab/tokens" --service-account-issuer=lab \
    --service-account-key-file="$lab/accounts.key" \
    --service-account-signing-key-file="$lab/accounts.key" \
    --kubelet-preferred-address-types=InternalIP &>"$lab/apiserver.log" &
  await kubectl get --raw /readyz
  local common=(--kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0)
  kube-scheduler "${common[@]}" &>"$lab/scheduler.log" &
  kube-controller-manager "${common[@]}" --root-ca-file="$lab/apiserver.crt" \
    --service-account-private-key-file="$lab/accounts.key" \
    --flex-volume-plugin-dir="$lab/plugins" &>"$lab/controllers.log" &
}

# A single mapped user has no other groups and no cgroups, so runc must not be asked for them.
write_runtime() {
  cat >"$lab/runc" <<'END'
#!/bin/bash
previous=
for word; do
  case $previous in
    --process) file=$word edit='del(.user.additionalGids)' ;;
    --bundle) file=$word/config.json edit='del(.linux.cgroupsPath, .linux.resources)
      | del(.process.user.additionalGids, (.mounts[] | select(.type == "cgroup")))
      | .mounts[].options -= ["gid=5"]' ;;
  esac
  previous=$word
done
if [[ $file ]]; then edited=$(jq "$edit" "$file") && echo "$edited" >"$file"; fi
exec runc --rootless=true "$@"
END
  chmod +x "$lab/runc"
}

# run_node NAME NUMBER, in the node's own namespaces.
run_node() {
  local name=$1 number=$2 own=$lab/$1 folder
  echo "$name" >/proc/sys/kernel/hostname 2>/dev/null || hostname "$name"
  mount --make-rshared /
  mkdir -p "$own/cni" /run/containerd /run/netns
  for folder in /var/lib /var/log /run/containerd /run/netns; do mount -t tmpfs none "$folder"; done
  ip link set lo up
  ip address add "$network.$number/24" dev eth0
  ip link set eth0 up
  ip route add default via "$api"
  echo 1 >/proc/sys/net/ipv4/ip_forward
  jq -n --arg subnet "10.244.$number.0/24" '{cniVersion: "1.0.0", name: "lab", plugins: [
    {type: "bridge", isDefaultGateway: true, ipam: {type: "host-local", $subnet}}]}' \
    >"$own/cni/lab.conflist"
  cat >"$own/containerd.toml" <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
grpc.address = "$own/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "train:v7"
disable_apparmor = true
disable_cgroup = true
restrict_oom_score_adj = true
cni = { bin_dir = "/run/tools/debian/usr/lib/cni", conf_dir = "$own/cni" }
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.runc.options.BinaryName = "$lab/runc"
END
  cat >"$own/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: { anonymous: { enabled: true }, webhook: { enabled: false } }
authorization: { mode: AlwaysAllow }
containerRuntimeEndpoint: unix://$own/containerd.sock
volumePluginDir: $own/plugins
resolvConf: ""
clusterDNS: [$api]
# All that a user namespace does not allow.
featureGates: { KubeletInUserNamespace: true }
cgroupsPerQOS: false
enforceNodeAllocatable: []
makeIPTablesUtilChains: false
# The machine's own memory and disk must not evict anything.
failSwapOn: false
localStorageCapacityIsolation: false
evictionHard: { memory.available: 1Mi }
imageGCHighThresholdPercent: 100
END
  containerd --config "$own/containerd.toml" &
  await test -S "$own/containerd.sock"
  kubelet --config="$own/kubelet.yaml" --kubeconfig="$KUBECONFIG" --node-ip="$network.$number" \
    --node-labels="topology.kubernetes.io/zone=zone-${name:0:1}"
}

start_node() {
  local name=$1 number=$2
  touch "$lab/$name.net"
  unshare --net="$lab/$name.net" true
  ip link add "$name" master nodes up type veth peer eth0 netns "$lab/$name.net"
  ip route add "10.244.$number.0/24" via "$network.$number"
  nsenter --net="$lab/$name.net" unshare --mount --uts --pid --fork --kill-child --mount-proc \
    bash -euc "run_node $name $number" </dev/null &>"$lab/$name.log" &
  echo $! >"$lab/$name.pid"
}

run_lab() {
  local name number=100
  mount -t tmpfs none /run
  mkdir "$lab" /run/tools
  # The mapped user may have no way to the tools by their path.
  mount --no-canonicalize --bind . /run/tools
  cd /
  export HOME=$lab KUBECONFIG=$lab/kubeconfig
  export PATH=/run/tools/bin:/run/tools/debian/usr/bin:/run/tools/debian/usr/sbin:/usr/sbin:/usr/bin
  ip link set lo up
  ip link add nodes up type bridge
  ip address add "$api/24" dev nodes
  echo 1 >/proc/sys/net/ipv4/ip_forward
  write_runtime
  start_control_plane
  for name; do start_node "$name" $((++number)); done
  await kubectl get serviceaccount default
  for name; do await kubectl wait --for=condition=Ready --timeout=0 "node/$name"; done
  await no_node_is_tainted
  echo ready
  while read -r name; do kill -KILL "$(<"$lab/$name.pid")"; done
}

cd "$1"
shift
export lab network api
export -f await no_node_is_tainted start_control_plane write_runtime run_node start_node run_lab
isolated=(unshare --net --mount --uts --ipc --cgroup --pid --fork --kill-child --mount-proc
  bash -euc 'run_lab "$@"' lab "$@")
((EUID == 0)) || exec unshare --map-root-user "${isolated[@]}"

# Mapped to the real root, a kubelet would change the machine's own sysctls and cgroups.
exec 3> >(exec unshare --user cat)
until [[ $(readlink "/proc/$!/ns/user") != "$(readlink /proc/self/ns/user)" ]]; do sleep 0.05; done
echo "0 100000 65536" | tee "/proc/$!/uid_map" >"/proc/$!/gid_map"
exec nsenter --user --target $! "${isolated[@]}"
