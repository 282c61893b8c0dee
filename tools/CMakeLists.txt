add_executable(fractile-opt fractile-opt/Main.cpp)
target_link_libraries(fractile-opt PRIVATE FractileDriver MLIROptLib)

add_executable(fractile-run
  fractile-run/Array.cpp
  fractile-run/Literal.cpp
  fractile-run/Main.cpp
  fractile-run/Npy.cpp)
target_link_libraries(fractile-run PRIVATE FractileDriver)

if(SKBUILD_SCRIPTS_DIR)
  install(TARGETS fractile-opt fractile-run DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
