# A serving image with no Python and no compiler. From the project's root:
#
#   make wheel
#   docker build --file packaging/Dockerfile --tag xrt dist
#   docker run --gpus all --publish 127.0.0.1:8000:8000 --volume "$PWD/model:/model:ro" xrt /model

# It brings cuBLAS, cuDNN and NCCL. For models of kernels alone, any system with glibc 2.28 will do.
ARG BASE=nvidia/cuda:13.0.1-cudnn-runtime-ubuntu24.04

FROM ${BASE} AS unpacked
ARG ARCH=x86_64
COPY xrt-runtime-*-linux-${ARCH}.tar.gz /tmp/xrt.tar.gz
# Without the emulator, a container that was given no GPU fails at once, and does not serve from the CPU.
RUN mkdir /opt/xrt && tar --extract --file /tmp/xrt.tar.gz --directory /opt/xrt --strip-components 1 \
    --exclude '*emulator*' --exclude xrt-deviceless --exclude libxrt.a

FROM ${BASE}
COPY --from=unpacked /opt/xrt /opt/xrt
ENV PATH=/opt/xrt/bin:${PATH}
USER 65534:65534
EXPOSE 8000
ENTRYPOINT ["xrt-serve", "--host", "0.0.0.0", "--device", "gpu"]
