//! The bundled schemas, on their own and against EDSN's.

mod bundled;
mod compatibility;
mod xmllint;
