fractile_layer(Emit
  USES FractileCpuDialect FractileCubeDialect FractileTransform FractileVector
  LINKS MLIRArithToLLVM
        MLIRArithTransforms
        MLIRBuiltinToLLVMIRTranslation
        MLIRControlFlowToLLVM
        MLIRLLVMToLLVMIRTranslation
        MLIRSCFToControlFlow
        MLIRVectorToLLVM)
# These speak LLVM, whose names clash with those of MLIR.
set_source_files_properties(Jit.cpp MachineCode.cpp PROPERTIES UNITY_GROUP llvm)
