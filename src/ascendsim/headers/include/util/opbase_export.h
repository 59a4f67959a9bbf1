// Marks what the toolkit's shared library exports.
#pragma once
#define OPBASE_API
