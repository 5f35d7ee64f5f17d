#[cfg(test)]
mod cases;
pub mod compare;
