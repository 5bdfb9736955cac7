add_executable(test_profile test_profile.c)
target_link_libraries(test_profile PRIVATE millimon_profile PkgConfig::CMOCKA pthread)
add_test(NAME profile COMMAND test_profile)
