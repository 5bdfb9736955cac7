#include "daemon/http/server/host.h"

#include <arpa/inet.h>
#include <string.h>
#include <strings.h>

static bool is_port_or_nothing(const char *text)
{
    return *text == '\0' || (*text == ':' && text[1 + strspn(text + 1, "0123456789")] == '\0');
}

static bool is_loopback_ipv6(const char *name)
{
    struct in6_addr address;
    if (inet_pton(AF_INET6, name, &address) != 1)
        return false;
    return IN6_IS_ADDR_LOOPBACK(&address) ||
           (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[12] == IN_LOOPBACKNET);
}

static bool is_loopback_ipv4(const char *name)
{
    uint8_t address[sizeof(struct in_addr)];
    return inet_pton(AF_INET, name, address) == 1 && address[0] == IN_LOOPBACKNET;
}

bool host_is_loopback(const char *header)
{
    bool bracketed = *header == '[';
    const char *start = header + bracketed;
    size_t length = strcspn(start, bracketed ? "]" : ":");
    char name[INET6_ADDRSTRLEN];
    if (length >= sizeof name || (bracketed && start[length] != ']') ||
        !is_port_or_nothing(start + length + bracketed))
        return false;
    memcpy(name, start, length);
    name[length] = '\0';
    if (bracketed)
        return is_loopback_ipv6(name);
    return strcasecmp(name, "localhost") == 0 || is_loopback_ipv4(name);
}
