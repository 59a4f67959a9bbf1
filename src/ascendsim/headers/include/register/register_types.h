// Attributes of the toolkit's exported declarations. A project's host code is one library, so they have no effect.
#pragma once
#define FMK_FUNC_HOST_VISIBILITY
#define FMK_FUNC_DEV_VISIBILITY
#define ATTRIBUTED_DEPRECATED(replacement)
