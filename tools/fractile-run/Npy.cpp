//===- Npy.cpp - NumPy's .npy files ---------------------------------------===//

#include "tools/fractile-run/Npy.h"

#include "llvm/Support/Endian.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/raw_ostream.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

using namespace llvm;

namespace fractile {

constexpr StringLiteral kMagic = "\x93NUMPY";

/// NumPy's code for the dtype, without its byte order.
static StringRef codeOf(const Array &array) {
  constexpr std::array codes{"f4", "f2", "V2", "i1", "u1", "i2",
                             "i4", "u4", "i8", "u8", "b1"};
  return codes[static_cast<size_t>(array.parameter().dtype)];
}

/// The shape as Python prints a tuple.
static std::string tupleOf(const Array &array) {
  std::vector<int64_t> shape = array.shape();
  return fmt::format("({}{})", fmt::join(shape, ", "),
                     shape.size() == 1 ? "," : "");
}

static StringRef field(StringRef header, StringRef name, StringRef pattern) {
  SmallVector<StringRef, 2> groups;
  return Regex(("'" + name + "': *" + pattern).str()).match(header, &groups)
             ? groups[1]
             : "";
}

Error readNpy(StringRef path, Array &array) {
  auto complain = [&](const Twine &why) {
    return createStringError(path + ": " + why);
  };
  auto file = MemoryBuffer::getFile(path);
  if (!file)
    return complain(file.getError().message());
  StringRef data = (*file)->getBuffer();
  if (!data.consume_front(kMagic) || data.size() < 6)
    return complain("not a .npy file");
  bool isOld = data[0] == 1;
  size_t length = isOld ? support::endian::read16le(data.data() + 2)
                        : support::endian::read32le(data.data() + 2);
  StringRef header = data.substr(isOld ? 4 : 6, length);
  data = data.substr((isOld ? 4 : 6) + length);

  StringRef descr = field(header, "descr", "'([^']*)'");
  StringRef shape = field(header, "shape", "(\\([^)]*\\))");
  if (descr.substr(1) != codeOf(array) || shape != tupleOf(array))
    return complain("holds '" + descr + "' of shape " + shape +
                    ", but argument '" + array.parameter().name + "' is " +
                    runtime::nameOf(array.parameter().dtype) + " of shape " +
                    tupleOf(array));

  size_t bytes = runtime::byteSize(array.parameter().dtype);
  bool isComplete = true;
  array.forEachElement(
      [&](std::byte *element) {
        isComplete &= data.size() >= bytes;
        if (!isComplete)
          return;
        std::memcpy(element, data.data(), bytes);
        if (descr.starts_with(">"))
          std::reverse(element, element + bytes);
        data = data.drop_front(bytes);
      },
      field(header, "fortran_order", "(True|False)") == "True");
  return isComplete ? Error::success() : complain("the file is cut short");
}

Error writeNpy(StringRef path, const Array &array) {
  std::string header =
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': {}, }}",
                  codeOf(array).str(), tupleOf(array));
  constexpr size_t prefix = kMagic.size() + 4;
  header.resize(alignTo(prefix + header.size() + 1, 64) - prefix - 1, ' ');
  header += '\n';
  return writeToOutput(path, [&](raw_ostream &out) {
    out << kMagic << '\1' << '\0' << static_cast<char>(header.size())
        << static_cast<char>(header.size() >> 8) << header;
    array.forEachElement([&](std::byte *element) {
      out.write(reinterpret_cast<const char *>(element),
                runtime::byteSize(array.parameter().dtype));
    });
    return Error::success();
  });
}

} // namespace fractile
