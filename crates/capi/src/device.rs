//! A device's attributes, and the structure of properties that is made of them.

use std::ffi::c_int;
use std::iter::repeat;

const NAME_BYTES: usize = 256;

/// Defines `Attribute`, from the number, the name and the value of each.
#[macro_export]
macro_rules! attributes {
    (|$gpu:ident| $($number:literal $name:ident = $value:expr,)*) => {
        #[derive(Clone, Copy)]
        pub enum Attribute {
            $($name,)*
        }

        impl Attribute {
            pub fn numbered(number: u32) -> Option<Self> {
                match number {
                    $($number => Some(Self::$name),)*
                    _ => None,
                }
            }

            pub fn on(self, context: &Context) -> c_int {
                if let Self::PciBusId = self { $crate::saturate(context.pci_bus()) } else { self.of(context.gpu()) }
            }

            pub fn of(self, $gpu: &Gpu) -> c_int {
                match self {
                    $(Self::$name => $crate::saturate($value),)*
                }
            }
        }
    };
}

pub fn saturate(value: impl TryInto<c_int>) -> c_int {
    value.try_into().unwrap_or(c_int::MAX)
}

/// Lays fields out as C does.
#[derive(Default)]
pub struct Fields(pub Vec<u8>);

impl Fields {
    pub fn int(&mut self, value: i32) {
        self.0.extend(value.to_ne_bytes());
    }

    pub fn size(&mut self, value: u64) {
        self.0.resize(self.0.len().next_multiple_of(size_of::<u64>()), 0);
        self.0.extend(value.to_ne_bytes());
    }

    pub fn name(&mut self, name: &str) {
        self.0.extend(name.bytes().take(NAME_BYTES - 1).chain(repeat(0)).take(NAME_BYTES));
    }

    /// The name, the UUID, and the LUID and its mask, which only Windows has.
    pub fn identity(&mut self, name: &str, uuid: [u8; 16]) {
        self.name(name);
        self.0.extend(uuid.into_iter().chain([0; 12]));
    }
}
