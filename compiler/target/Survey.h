//===- Survey.h - Collects the choices that passes could make ---*- C++ -*-===//

#ifndef FRACTILE_COMPILER_TARGET_SURVEY_H
#define FRACTILE_COMPILER_TARGET_SURVEY_H

#include "compiler/target/Tilings.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <set>

namespace fractile {

/// The tuner's view of a compilation. It is handed to each pass that chooses.
class Survey {
public:
  void add(TilingSpace space) { spaces.push_back(std::move(space)); }

  /// Adds to a field that all the statements without a matmul share.
  void addForVectors(llvm::StringRef name, llvm::ArrayRef<Setting> options,
                     const Setting &chosen);

  /// `fields` are the target's.
  std::vector<TilingSpace> finish(llvm::ArrayRef<TilingField> fields);

private:
  std::vector<TilingSpace> spaces;
  std::map<std::string, std::set<Setting>> vectorOptions;
  Fields vectorsChosen;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_TARGET_SURVEY_H
