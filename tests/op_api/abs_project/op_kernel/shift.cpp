#include "abs.cpp"
