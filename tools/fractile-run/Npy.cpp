//===- Npy.cpp - NumPy's .npy files ---------------------------------------===//

#include "tools/fractile-run/Npy.h"

#include "tools/fractile-run/Literal.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/raw_ostream.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

using namespace llvm;

namespace fractile {

constexpr StringLiteral kMagic = "\x93NUMPY";

/// NumPy's code for the dtype, and then its other spellings.
static StringRef spellingsOf(const Array &array) {
  using enum runtime::DType;
  switch (array.parameter().dtype) {
    // clang-format off
  case F32: return "f4 f float32 single";
  case F16: return "f2 e float16 half";
  case BF16: return "V2 bfloat16";
  case I8: return "i1 b int8 byte";
  case U8: return "u1 B uint8 ubyte";
  case I16: return "i2 h int16 short";
  case I32: return "i4 i int32 intc";
  case U32: return "u4 I uint32 uintc";
  case I64: return "i8 l q n p int64 int int_ intp long longlong";
  case U64: return "u8 L Q N P uint64 uint uintp ulong ulonglong";
  case F64: return "f8 d float64 double float";
  case U16: return "u2 H uint16 ushort";
  case E4M3: return "V1 float8_e4m3fn";
  case E5M2: return "f1 float8_e5m2";
  case Bool: return "b1 ? bool bool_";
    // clang-format on
  }
  return "";
}

/// The shape as Python prints a tuple.
static std::string tupleOf(const std::vector<int64_t> &shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "),
                     shape.size() == 1 ? "," : "");
}

namespace {
struct Header {
  std::string descr;
  bool isColumnMajor;
  std::vector<int64_t> shape;
};
} // namespace

static Expected<Header> parseHeader(StringRef text) {
  using Kind = Literal::Kind;
  std::optional<Literal> literal = Literal::parse(text);
  if (!literal || literal->kind != Kind::Dictionary)
    return createStringError("its header is not a Python dictionary");
  StringMap<Literal> fields;
  for (size_t i = 0; i < literal->items.size(); i += 2)
    fields.insert_or_assign(literal->items[i].text, literal->items[i + 1]);
  auto has = [&](StringRef key, Kind kind) {
    return fields.contains(key) && fields.at(key).kind == kind;
  };
  auto isInteger = [](const Literal &n) { return n.kind == Kind::Integer; };
  if (!has("descr", Kind::String))
    return createStringError("its 'descr' is not the name of a plain dtype");
  if (!has("fortran_order", Kind::Boolean))
    return createStringError("its 'fortran_order' is neither True nor False");
  if (!has("shape", Kind::Tuple) ||
      !all_of(fields.at("shape").items, isInteger))
    return createStringError("its 'shape' is not a tuple of integers");
  if (fields.size() > 3)
    return createStringError(
        "its header has keys besides 'descr', 'fortran_order' and 'shape'");
  Header header{
      fields.at("descr").text, fields.at("fortran_order").number != 0, {}};
  for (const Literal &size : fields.at("shape").items)
    header.shape.push_back(size.number);
  return header;
}

/// Takes the header off the front of a file.
static Expected<Header> takeHeader(StringRef &data) {
  if (!data.consume_front(kMagic) || data.size() < 6)
    return createStringError("not a .npy file");
  if (data[0] < 1 || data[0] > 3 || data[1] != 0)
    return createStringError("its format is not version 1.0, 2.0 or 3.0");
  size_t start = data[0] == 1 ? 4 : 6;
  size_t length = data[0] == 1 ? support::endian::read16le(data.data() + 2)
                               : support::endian::read32le(data.data() + 2);
  if (start + length > data.size())
    return createStringError("the file is cut short");
  StringRef text = data.substr(start, length);
  data = data.substr(start + length);
  return parseHeader(text);
}

Error readNpy(StringRef path, Array &array) {
  auto complain = [&](const Twine &why) {
    return createStringError(path + ": " + why);
  };
  auto file = MemoryBuffer::getFile(path);
  if (!file)
    return complain(file.getError().message());
  StringRef data = (*file)->getBuffer();
  Expected<Header> header = takeHeader(data);
  if (!header)
    return complain(toString(header.takeError()));

  StringRef dtype = header->descr;
  // To NumPy, raw bytes have no order.
  bool isBigEndian = dtype.starts_with(">") && dtype != ">V2";
  if (dtype.find_first_of("<>=|") == 0)
    dtype = dtype.drop_front();
  if (!is_contained(split(spellingsOf(array), ' '), dtype) ||
      header->shape != array.shape())
    return complain("holds '" + header->descr + "' of shape " +
                    tupleOf(header->shape) + ", but argument '" +
                    array.parameter().name + "' is " +
                    runtime::nameOf(array.parameter().dtype) + " of shape " +
                    tupleOf(array.shape()));

  size_t bytes = runtime::byteSize(array.parameter().dtype);
  bool isComplete = true;
  array.forEachElement(
      [&](std::byte *element) {
        isComplete &= data.size() >= bytes;
        if (!isComplete)
          return;
        std::memcpy(element, data.data(), bytes);
        if (isBigEndian)
          std::reverse(element, element + bytes);
        data = data.drop_front(bytes);
      },
      header->isColumnMajor);
  return isComplete ? Error::success() : complain("the file is cut short");
}

Error writeNpy(StringRef path, const Array &array) {
  std::string header = fmt::format(
      "{{'descr': '<{}', 'fortran_order': False, 'shape': {}, }}",
      spellingsOf(array).split(' ').first.str(), tupleOf(array.shape()));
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
