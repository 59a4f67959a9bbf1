#error "this is for another chip"
IMPL_OP_OPTILING(Scale);
unsigned TileForOtherChip(int) { return 0; }
