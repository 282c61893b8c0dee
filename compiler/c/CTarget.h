//===- CTarget.h - The targets "c" and "c:<CPU>" ----------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_C_CTARGET_H
#define FRACTILE_COMPILER_C_CTARGET_H

#include "compiler/target/Target.h"

namespace fractile {

extern const TargetFamily kCFamily;

} // namespace fractile

#endif // FRACTILE_COMPILER_C_CTARGET_H
