add_library(FractileRuntime STATIC
  Arguments.cpp
  Launch.cpp
  OpenMP.cpp
  Overlap.cpp
  Partition.cpp
  ThreadPool.cpp
  Threads.cpp
  Workspace.cpp)
target_link_libraries(FractileRuntime PUBLIC fmt::fmt-header-only
  Threads::Threads ${CMAKE_DL_LIBS})
