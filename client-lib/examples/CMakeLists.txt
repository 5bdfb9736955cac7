find_package(Threads REQUIRED)

add_executable(hello hello.c)
target_link_libraries(hello PRIVATE millimon::millimon)

add_executable(particles particles.c)
target_link_libraries(particles PRIVATE millimon::millimon Threads::Threads m)
