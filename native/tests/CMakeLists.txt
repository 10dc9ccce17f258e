find_package(GTest REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

add_executable(unit_tests arithmetic_test.cpp ascon_test.cpp scheme_test.cpp matching_test.cpp)
target_compile_options(unit_tests PRIVATE ${WARNINGS})
target_link_libraries(unit_tests PRIVATE ascon newhope decryption GTest::gtest_main OpenSSL::Crypto)

add_executable(constant_time constant_time.cpp)
target_compile_options(constant_time PRIVATE ${WARNINGS})
target_link_libraries(constant_time PRIVATE ascon newhope decryption OpenSSL::Crypto)
