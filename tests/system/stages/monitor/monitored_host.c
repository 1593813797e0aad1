// Preloaded into a lab host's agent. With SKEW_S its wall clock is off by that many seconds; with
// ENA_COUNT its interfaces answer as ENA's driver does, with the number in that file.
#define _GNU_SOURCE
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec* time) {
  const int result = (int)syscall(SYS_clock_gettime, clock, time);
  if (clock == CLOCK_REALTIME && getenv("SKEW_S")) time->tv_sec += atol(getenv("SKEW_S"));
  return result;
}

int ioctl(int fd, unsigned long request, struct ifreq* call) {
  const char* path = getenv("ENA_COUNT");
  if (request != SIOCETHTOOL || !path) return (int)syscall(SYS_ioctl, fd, request, call);
  void* data = call->ifr_data;
  if (*(__u32*)data == ETHTOOL_GDRVINFO) {
    ((struct ethtool_drvinfo*)data)->n_stats = 2;
  } else if (*(__u32*)data == ETHTOOL_GSTRINGS) {
    char* names = (char*)((struct ethtool_gstrings*)data)->data;
    strcpy(names, "tx_timeout");
    strcpy(names + ETH_GSTRING_LEN, "bw_out_allowance_exceeded");
  } else {
    FILE* file = fopen(path, "r");
    const int count = fscanf(file, "%llu", &((struct ethtool_stats*)data)->data[1]);
    fclose(file);
    return count == 1 ? 0 : -1;
  }
  return 0;
}
