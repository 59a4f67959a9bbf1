#include "absent/tools.h"
