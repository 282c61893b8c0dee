fractile_layer(Cpu USES FractileCpuDialect FractileTransform FractileVector)
# It speaks LLVM, whose names clash with those of MLIR.
set_source_files_properties(isa/Cpus.cpp PROPERTIES UNITY_GROUP llvm)
