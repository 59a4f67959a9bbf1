add_all_modules_sources(OPTYPE scale ACLNNTYPE aclnn DEPENDENCIES bounds)
add_ops_compile_options(OP_NAME Scale OPTIONS -DOFFSET=1)
add_ops_compile_options(OP_NAME Scale COMPUTE_UNIT Ascend950 OPTIONS -DOFFSET=950)
