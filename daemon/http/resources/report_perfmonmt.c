#include "daemon/http/routes.h"
