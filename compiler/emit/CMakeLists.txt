fractile_layer(Emit
  USES FractileCpuDialect FractileCubeDialect FractileTransform FractileVector
  LINKS MLIRArithToLLVM
        MLIRArithTransforms
        MLIRBuiltinToLLVMIRTranslation
        MLIRControlFlowToLLVM
        MLIRLLVMToLLVMIRTranslation
        MLIRSCFToControlFlow
        MLIRVectorToLLVM)
