//! End-to-end tests: programs that ordinary compilers have built, under the built command.

mod blackwell;
mod clients;
mod clients_in_full;
mod command;
mod driver;
mod extreme_gpus;
mod faults;
mod frameworks;
mod hip;
mod libraries;
mod manual;
mod programs;
mod runtime;
mod support;
mod timing;
mod validation;
mod vulkan;
