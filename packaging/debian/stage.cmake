# What a Debian package needs beyond the install rules. CPack runs this over the staged files.
set(root "${CPACK_TEMPORARY_DIRECTORY}")
file(COPY "${root}/usr/share/millimon/millimon.env" DESTINATION "${root}/etc/millimon")
file(GLOB pages "${root}/usr/share/man/man*/*.[1-9]")
execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)
