//! Compressed files and archives, made with other crates than those that read them where possible.

use std::io::Write;

use rawzip::{CompressionMethod, ZipArchiveWriter};

pub fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

/// One stream, in blocks of 100 kB.
pub fn bzip2(text: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

/// One stream, in blocks of `block_len` bytes.
pub fn xz_in_blocks(text: &[u8], block_len: u64) -> Vec<u8> {
    let options = xz_native::EncoderOptions::preset(0).unwrap().block_size(block_len);
    xz_native::compress_with_options(text, &options).unwrap()
}

pub fn xz(text: &[u8]) -> Vec<u8> {
    xz_in_blocks(text, 1 << 30)
}

/// One frame with a checksum, which states its length if it `is_sized`.
pub fn zstd_frame(text: &[u8], is_sized: bool) -> Vec<u8> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.include_checksum(true).unwrap();
    encoder.set_pledged_src_size(is_sized.then_some(text.len() as u64)).unwrap();
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(text: &[u8]) -> Vec<u8> {
    zstd_frame(text, true)
}

pub type Files<'f> = &'f [(&'f str, &'f [u8])];

pub fn tar(files: Files<'_>) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for &(name, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_entry_type(if name.ends_with('/') {
            tar::EntryType::Directory
        } else {
            tar::EntryType::Regular
        });
        archive.append_data(&mut header, name, bytes).unwrap();
    }
    archive.into_inner().unwrap()
}

/// With data descriptors. A `method` that is not known here leaves the data as it is.
pub fn zip_with(method: u16, files: Files<'_>) -> Vec<u8> {
    let mut archive = ZipArchiveWriter::new(Vec::new());
    for &(name, bytes) in files {
        if name.ends_with('/') {
            archive.new_dir(name).create().unwrap();
            continue;
        }
        let file = archive.new_file(name).compression_method(CompressionMethod::new(method));
        let (mut entry, config) = file.start().unwrap();
        let mut summed = config.wrap(std::io::sink());
        summed.write_all(bytes).unwrap();
        let data = match method {
            8 => Some(gzip(bytes)).map(|file| file[10..file.len() - 8].to_vec()).unwrap(),
            12 => bzip2(bytes),
            93 => zstd(bytes),
            95 => xz(bytes),
            _ => bytes.to_vec(),
        };
        entry.write_all(&data).unwrap();
        entry.finish(summed.finish().unwrap().1).unwrap();
    }
    archive.finish().unwrap()
}

pub fn zip(files: Files<'_>) -> Vec<u8> {
    zip_with(8, files)
}
