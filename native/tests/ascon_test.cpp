// The known answers are checked from Python. This puts every length of a last block under the sanitizers.
#include <gtest/gtest.h>

#include <array>
#include <vector>

#include "ascon.hpp"

namespace ascon = veilface::ascon;

TEST(Ascon, OpensWhatItSealedAndGivesOnlyZerosForAForgery) {
  const std::array<std::uint8_t, 16> key{1}, nonce{2};
  for (std::size_t size = 0; size <= 49; ++size) {
    const std::vector<std::uint8_t> plaintext(size, 7), associated(49 - size, 9);
    std::vector<std::uint8_t> sealed(size + ascon::kTagBytes), back(size);
    ascon::seal(key, nonce, associated, plaintext, sealed.data());
    ASSERT_TRUE(ascon::open(key, nonce, associated, sealed, back.data()));
    EXPECT_EQ(back, plaintext);
    sealed.back() ^= 0x80;
    ASSERT_FALSE(ascon::open(key, nonce, associated, sealed, back.data()));
    EXPECT_EQ(back, std::vector<std::uint8_t>(size));
  }
}
