# Generates the `veilface_rpc` Python package, with type stubs, as part of the wheel.
file(GLOB PROTOS CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/veilface_rpc/v1/*.proto)
set(OUT ${CMAKE_CURRENT_BINARY_DIR})
set(PACKAGE ${OUT}/veilface_rpc)

add_custom_command(
  OUTPUT ${PACKAGE}/py.typed
  DEPENDS ${PROTOS}
  COMMAND ${Python_EXECUTABLE} -m grpc_tools.protoc -I${CMAKE_CURRENT_SOURCE_DIR}
          --python_out=${OUT} --grpc_python_out=${OUT} --mypy_out=${OUT} --mypy_grpc_out=${OUT} ${PROTOS}
  COMMAND ${CMAKE_COMMAND} -E touch ${PACKAGE}/__init__.py ${PACKAGE}/v1/__init__.py ${PACKAGE}/py.typed
  VERBATIM)
add_custom_target(rpc ALL DEPENDS ${PACKAGE}/py.typed)
install(DIRECTORY ${PACKAGE} DESTINATION .)
