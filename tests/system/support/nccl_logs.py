"""Lines of NCCL's log."""


def nccl_lines(hosts, first_pid=100):
    """One communicator, whose rank i is on hosts[i]."""
    return "".join(
        f"{host}:{first_pid + rank}:{first_pid + rank} [0] NCCL INFO ncclCommInitRank "
        f"comm 0x{len(hosts)}{rank}a rank {rank} nranks {len(hosts)} cudaDev 0 nvmlDev 0 "
        f"busId 1000 commId 0x{len(hosts)}f - Init COMPLETE\n" for rank, host in enumerate(hosts))
