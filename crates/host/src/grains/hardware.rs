//! Processors, memory, firmware and disks.

use std::path::Path;

use natron_data::{Dict, List, Value, dict};

use super::{Probe, entries, exists, fields, is_enabled, read};

const FIRMWARE: [(&str, &str); 8] = [
    ("biosversion", "bios_version"),
    ("biosvendor", "bios_vendor"),
    ("boardname", "board_name"),
    ("productname", "product_name"),
    ("manufacturer", "sys_vendor"),
    ("biosreleasedate", "bios_date"),
    ("uuid", "product_uuid"),
    ("serialnumber", "product_serial"),
];

pub(super) fn add(probe: &Probe<'_>, cpu_info: &str) {
    let grains = &probe.grains;
    add_processors(grains, cpu_info);
    let memory = read("/proc/meminfo").unwrap_or_default();
    for (grain, wanted) in [("mem_total", "MemTotal"), ("swap_total", "SwapTotal")] {
        let kibibytes = fields(&memory).find(|(key, _)| *key == wanted).and_then(|(_, size)| size.split(' ').next());
        grains.insert(grain, kibibytes.and_then(|size| size.parse::<u64>().ok()).unwrap_or(0) / 1024);
    }
    let gpus = gpus(probe).unwrap_or_default();
    grains.update(&dict! { "num_gpus" => gpus.len(), "gpus" => gpus });
    add_device_tree(grains);
    add_firmware(grains);
    add_storage(grains);
    if let Some(volumes) = volumes(probe) {
        grains.insert("lvm", volumes);
    }
}

fn add_processors(grains: &Dict, cpu_info: &str) {
    let mut count = 0_u32;
    let mut model = "Unknown";
    let mut flags = "";
    for (key, value) in fields(cpu_info) {
        match key {
            "processor" => count += 1,
            "# processors" => count = value.parse().unwrap_or(count),
            "vendor_id" | "model name" | "cpu" => model = value,
            "flags" | "Features" => flags = value,
            _ => {}
        }
    }
    let flags: List = flags.split_whitespace().collect();
    grains.update(&dict! { "num_cpus" => count, "cpu_model" => model, "cpu_flags" => flags });
}

fn gpus(probe: &Probe<'_>) -> Option<Vec<Dict>> {
    const CLASSES: [&str; 4] =
        ["3d controller", "display controller", "processing accelerators", "vga compatible controller"];
    const VENDORS: [&str; 7] = ["nvidia", "amd", "ati", "intel", "vmware", "matrox", "aspeed"];
    if !is_enabled(probe.opts, "enable_lspci") || !is_enabled(probe.opts, "enable_gpu_grains") {
        return None;
    }
    let lspci = probe.host.which("lspci")?;
    let slots = entries("/sys/bus/pci/devices").count();
    let listing =
        probe.cached_output(&lspci, &["-vmm"], &format!("{} {slots}", read("/proc/sys/kernel/random/boot_id")?))?;
    let gpu = |device: &str| {
        let field = |wanted: &str| fields(device).filter(|(key, _)| *key == wanted).last().map(|(_, value)| value);
        CLASSES.contains(&field("Class")?.to_lowercase().as_str()).then_some(())?;
        let maker = field("Vendor")?.to_lowercase();
        let is_maker = |vendor: &&str| maker.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| word == *vendor);
        Some(dict! { "vendor" => VENDORS.into_iter().find(is_maker).unwrap_or("unknown"), "model" => field("Device")? })
    };
    Some(listing.split("\n\n").filter_map(gpu).collect())
}

fn add_device_tree(grains: &Dict) {
    let Some(model) = read("/proc/device-tree/model") else { return };
    match model.split_once(',') {
        Some((maker, product)) => grains.update(&dict! { "manufacturer" => maker, "productname" => product }),
        None => grains.insert("productname", model),
    }
    let serial = read("/proc/device-tree/serial-number").or_else(|| read("/proc/device-tree/system-id"));
    if let Some(serial) = serial {
        grains.insert("serialnumber", serial);
    }
}

fn add_firmware(grains: &Dict) {
    for (grain, file) in FIRMWARE {
        if let Some(value) = read(Path::new("/sys/class/dmi/id").join(file)) {
            grains.insert(grain, if grain == "uuid" { value.to_lowercase() } else { value });
        }
    }
    // The variable's name ends in the GUID that the UEFI specification gives to its global variables.
    let secure_boot = std::fs::read("/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c");
    grains.insert("efi", exists("/sys/firmware/efi/efivars") || exists("/sys/firmware/efi/vars"));
    grains.insert("efi-secure-boot", secure_boot.is_ok_and(|value| value.ends_with(&[1])));
}

fn add_storage(grains: &Dict) {
    let disks = List::new();
    let ssds = List::new();
    let is_real = |device: &Path| device.read_link().is_ok_and(|place| !place.starts_with("../devices/virtual"));
    for device in entries("/sys/block").filter(|device| is_real(device)) {
        let name = device.file_name().unwrap_or_default().to_string_lossy();
        match read(device.join("queue/rotational")).as_deref() {
            Some("0") => ssds.push(&*name),
            Some("1") => disks.push(&*name),
            _ => {}
        }
    }
    grains.update(&dict! { "disks" => disks, "ssds" => ssds, "fibre_channel_host" => exists("/sys/class/fc_host") });
    if let Some(status) = read("/proc/mdstat") {
        let mut arrays: Vec<&str> = status.lines().filter_map(|line| Some(line.split_once(" : ")?.0)).collect();
        arrays.retain(|name| *name != "Personalities");
        arrays.sort_unstable();
        grains.insert("mdadm", arrays);
    }
}

/// The logical volumes of each volume group.
fn volumes(probe: &Probe<'_>) -> Option<Dict> {
    let lvm = probe.host.which("lvm")?;
    let groups = Dict::new();
    let is_volume = |device: std::path::PathBuf| read(device.join("dm/uuid")).is_some_and(|id| id.starts_with("LVM-"));
    if entries("/etc/lvm/backup").next().is_none() && !entries("/sys/block").any(is_volume) {
        return Some(groups);
    }
    let list = |report, columns| probe.output(&lvm, &[report, "--noheadings", "-o", columns]).unwrap_or_default();
    for group in list("vgs", "vg_name").split_whitespace() {
        groups.insert(group, List::new());
    }
    for (group, volume) in list("lvs", "vg_name,lv_name").lines().filter_map(|line| line.trim().split_once(' ')) {
        if let Some(Value::List(volumes)) = groups.get(group) {
            volumes.push(volume.trim());
        }
    }
    Some(groups)
}
