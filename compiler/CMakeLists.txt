fractile_tablegen(FractilePassesIncGen Passes.td Passes.h.inc -gen-pass-decls)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(FractileCompiler STATIC ${sources})
add_dependencies(FractileCompiler FractilePassesIncGen)
target_precompile_headers(FractileCompiler PRIVATE Precompiled.h)
target_link_libraries(FractileCompiler PUBLIC FractileDialects FractileRuntime
  MLIRArithToLLVM
  MLIRArithTransforms
  MLIRBuiltinToLLVMIRTranslation
  MLIRControlFlowToLLVM
  MLIRLLVMToLLVMIRTranslation
  MLIRParser
  MLIRSCFToControlFlow
  MLIRTransforms
  MLIRVectorToLLVM)
