#error "this one is for host code"
