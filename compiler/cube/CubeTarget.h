//===- CubeTarget.h - The targets "cube" and "cube:<chip>" ------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CUBE_CUBETARGET_H
#define FRACTILE_COMPILER_CUBE_CUBETARGET_H

#include "compiler/target/Target.h"

namespace fractile {

extern const TargetFamily kCubeFamily;

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_CUBETARGET_H
