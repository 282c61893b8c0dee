//===- Process.h - Forks, loaded libraries, and room for threads ----------===//

#ifndef FRACTILE_RUNTIME_OS_PROCESS_H
#define FRACTILE_RUNTIME_OS_PROCESS_H

#include <cstddef>

namespace fractile::runtime::os {

/// Whether this process came from a fork with no exec since. The system knows
/// this even of a fork from before this library was loaded.
bool mayBeForked();

/// Has each fork call these, any of which may be null. Gives whether it will.
bool onFork(void (*before)(), void (*inParent)(), void (*inChild)());

bool isMainThread();

/// The address of a symbol in any library that is loaded, or null.
void *findSymbol(const char *name);

/// Whether `count` threads could have their stacks and leave as much again to
/// the rest of the process. With `stackBytes` of 0, the default size.
bool hasRoomForThreads(int count, size_t stackBytes = 0);

/// Whether they have room, and no limit on threads forbids them either. Limits
/// are of many kinds, some of them hidden, so it starts and ends that many.
bool canStartThreads(int count, size_t stackBytes);

} // namespace fractile::runtime::os

#endif // FRACTILE_RUNTIME_OS_PROCESS_H
