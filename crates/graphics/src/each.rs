//! `array::map` for hot loops. The compiler often leaves the standard one as a call, which took a fifth of a frame.

pub trait Each<T, const N: usize> {
    fn each<U>(self, change: impl FnMut(T) -> U) -> [U; N];
}

macro_rules! for_lengths {
    ($($length:literal: $($item:ident)*,)*) => {$(
        impl<T> Each<T, $length> for [T; $length] {
            #[inline(always)]
            fn each<U>(self, mut change: impl FnMut(T) -> U) -> [U; $length] {
                let [$($item),*] = self;
                [$(change($item)),*]
            }
        }
    )*};
}

for_lengths!(2: a b, 3: a b c, 4: a b c d,);
