add_library(FractileRuntime STATIC
  Arguments.cpp
  Launch.cpp
  OpenMP.cpp
  Overlap.cpp
  Partition.cpp
  ThreadPool.cpp
  Threads.cpp
  Workspace.cpp
  cube/Checker.cpp
  cube/Costs.cpp
  cube/Datapath.cpp
  cube/Emulator.cpp
  cube/Ordering.cpp
  cube/SharedMemory.cpp
  cube/Systolic.cpp
  cube/Timeline.cpp
  cube/VectorUnit.cpp)
target_link_libraries(FractileRuntime PUBLIC fmt::fmt-header-only
  Threads::Threads ${CMAKE_DL_LIBS})
