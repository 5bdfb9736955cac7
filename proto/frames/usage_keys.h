/* What the fields of usage are called in JSON. */
#ifndef PROTO_FRAMES_USAGE_KEYS_H
#define PROTO_FRAMES_USAGE_KEYS_H

#include "proto/frames/frame.h"

static const char *const usage_keys[USAGE_FIELDS] = {
    [USAGE_VMEM_KB] = "vmem_kb",         [USAGE_RSS_KB] = "rss_kb",
    [USAGE_PSS_KB] = "pss_kb",           [USAGE_SWAP_KB] = "swap_kb",
    [USAGE_THREADS] = "threads",         [USAGE_PROCESSES] = "processes",
    [USAGE_USER_NS] = "user_s",          [USAGE_SYSTEM_NS] = "system_s",
    [USAGE_RCHAR_BYTES] = "rchar_bytes", [USAGE_WCHAR_BYTES] = "wchar_bytes",
    [USAGE_READ_BYTES] = "read_bytes",   [USAGE_WRITE_BYTES] = "write_bytes",
    [USAGE_RX_BYTES] = "rx_bytes",       [USAGE_TX_BYTES] = "tx_bytes",
    [USAGE_RX_PACKETS] = "rx_packets",   [USAGE_TX_PACKETS] = "tx_packets",
};

#endif
