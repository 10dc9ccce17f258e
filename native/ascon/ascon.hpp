// Ascon-AEAD128, as NIST SP 800-232 defines it. Only lengths steer a branch or an address.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace veilface::ascon {

inline constexpr std::size_t kKeyBytes = 16, kNonceBytes = 16, kTagBytes = 16;

using Bytes = std::span<const std::uint8_t>;
using Key = std::span<const std::uint8_t, kKeyBytes>;
// It must never repeat under one key.
using Nonce = std::span<const std::uint8_t, kNonceBytes>;

// `out` takes the ciphertext and then the tag: kTagBytes more than the plaintext.
void seal(Key key, Nonce nonce, Bytes associated, Bytes plaintext, std::uint8_t* out);

// `sealed` is at least kTagBytes long, and `out` takes that much less. Where the tag is wrong, `out` is zeroed.
[[nodiscard]] bool open(Key key, Nonce nonce, Bytes associated, Bytes sealed, std::uint8_t* out);

}  // namespace veilface::ascon
