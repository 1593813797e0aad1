include(GNUInstallDirs)

# An installed program still finds the MPI or the conda environment that it was built against.
foreach(program shakedown shakedown-mpi)
  if(TARGET ${program})
    set_target_properties(${program} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${program})
  endif()
endforeach()

# scripts/package builds for the other architecture too, for a controller to send to its hosts.
if(SHAKEDOWN_OTHER_BUILD)
  get_filename_component(other ${SHAKEDOWN_OTHER_BUILD} NAME)
  install(PROGRAMS ${SHAKEDOWN_OTHER_BUILD}/bin/shakedown ${SHAKEDOWN_OTHER_BUILD}/bin/shakedown-mpi
    DESTINATION libexec/shakedown/${other})
endif()

install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs examples schemas TYPE DOC PATTERN __pycache__ EXCLUDE)

# Installs as `path` what shakedown prints when it is given the further arguments.
function(shakedown_install_output path)
  cmake_path(GET path PARENT_PATH folder)
  cmake_path(GET path FILENAME name)
  set(output ${CMAKE_BINARY_DIR}/printed-${name})
  add_custom_command(TARGET shakedown POST_BUILD BYPRODUCTS ${output}
    COMMAND shakedown ${ARGN} > ${output})
  install(FILES ${output} DESTINATION ${folder} RENAME ${name})
endfunction()
shakedown_install_output(${CMAKE_INSTALL_DATADIR}/bash-completion/completions/shakedown completion bash)
shakedown_install_output(${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d/shakedown.fish completion fish)
shakedown_install_output(${CMAKE_INSTALL_MANDIR}/man1/shakedown.1 manual man)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_DIRECTORY ${CMAKE_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The shakedown project")
if(SHAKEDOWN_OTHER_BUILD)
  set(CPACK_PACKAGE_FILE_NAME shakedown-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  # The linker has stripped them, and this strip would not know the other architecture.
  set(CPACK_STRIP_FILES OFF)
else()
  set(CPACK_PACKAGE_FILE_NAME shakedown-${PROJECT_VERSION}-native-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
endif()
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Runs a training job on two placements, measures the layers beneath it,\nand answers accept, reject or inconclusive.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "iproute2, openmpi-bin")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openssh-client, rclone")
include(CPack)
