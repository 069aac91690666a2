//! `virtual` and `virtual_subtype`.
//!
//! Salt asks the first of several tools that is installed, then lets files overrule it. This reads what those tools
//! read, and like Salt, knows less where they are missing.

use std::os::unix::fs::MetadataExt;

use super::{Probe, exists, read};

/// What the grains would be, if they were set.
#[derive(Default)]
struct Verdict {
    kind: Option<&'static str>,
    subtype: Option<String>,
}

impl Verdict {
    fn set(&mut self, kind: &'static str, subtype: Option<&str>) {
        self.kind = Some(kind);
        self.subtype = subtype.map(str::to_owned).or(self.subtype.take());
    }
}

pub(super) fn add(probe: &Probe<'_>, cpu_info: &str) {
    let grain = |name: &str| probe.grains.get_str(name).unwrap_or_default();
    let maker = grain("manufacturer");
    let product = grain("productname");
    let firmware = format!("{maker}\n{product}\n{}", grain("biosvendor"));
    let init_environment = read("/proc/1/environ").unwrap_or_default();
    let has = |tool: &str| probe.host.which(tool).is_some();

    let mut verdict = Verdict::default();
    let told = if has("systemd-detect-virt") || has("virt-what") {
        container(&init_environment).or_else(|| hypervisor(&firmware))
    } else if has("dmidecode") || has("lspci") {
        hypervisor(&firmware).map(|(kind, _)| (if matches!(kind, "qemu" | "bochs") { "kvm" } else { kind }, None))
    } else {
        None
    };
    if let Some((kind, subtype)) = told {
        verdict.set(kind, subtype);
    }
    if is_chroot() {
        verdict.subtype = Some("chroot".into());
    }
    overrule_by_machine(&mut verdict, &product, cpu_info);
    overrule_by_container(&mut verdict, &init_environment);
    if matches!(verdict.kind, Some("qemu" | "kvm" | "xen")) && has("dmidecode") {
        if &*maker == "Amazon EC2" {
            verdict.set(
                if verdict.kind == Some("xen") { "xen" } else { "Nitro" },
                Some(&format!("Amazon EC2 ({product})")),
            );
        } else if grain("biosversion").contains(".amazon") {
            verdict.subtype = Some("Amazon EC2".into());
        } else if &*maker == "Nutanix" && &*product == "AHV" {
            verdict.subtype = Some("Nutanix AHV".into());
        }
    }
    probe
        .grains
        .insert("virtual", verdict.kind.unwrap_or(if verdict.subtype.is_some() { "virtual" } else { "physical" }));
    if let Some(subtype) = verdict.subtype {
        probe.grains.insert("virtual_subtype", subtype);
    }
    if verdict.kind == Some("xen") {
        add_xen_version(probe);
    }
}

type Told = Option<(&'static str, Option<&'static str>)>;

fn container(init_environment: &str) -> Told {
    let named = read("/run/host/container-manager").or_else(|| read("/run/systemd/container"));
    let named = named.as_deref().or_else(|| init_environment.split('\0').find_map(|it| it.strip_prefix("container=")));
    match named.filter(|name| *name != "oci") {
        Some("systemd-nspawn") => Some(("systemd-nspawn", None)),
        Some(name) if name.starts_with("lxc") => Some(("container", Some("LXC"))),
        Some("podman") => Some(("container", Some("Podman"))),
        Some("docker") => Some(("container", Some("Docker"))),
        None if exists("/run/.containerenv") => Some(("container", Some("Podman"))),
        None if exists("/.dockerenv") => Some(("container", Some("Docker"))),
        _ => None,
    }
}

fn hypervisor(firmware: &str) -> Told {
    let says = |word: &str| firmware.contains(word);
    let kind = match processor_signature().as_deref() {
        Some(_) if says("Amazon EC2") => return Some(("Nitro", Some("Amazon EC2"))),
        _ if says("VirtualBox") || says("innotek") => "VirtualBox",
        _ if says("Parallels") => "Parallels",
        _ if says("Xen") => "xen",
        Some("KVMKVMKVM" | "Linux KVM Hv") => "kvm",
        Some("TCGTCGTCGTCG") => "qemu",
        Some("XenVMMXenVMM") => "xen",
        Some("VMwareVMware") => "VMware",
        Some("Microsoft Hv") if says("QEMU") => "kvm",
        Some("Microsoft Hv") => "VirtualPC",
        // Only x86 has a signature, and bare metal at Amazon has the same firmware as its virtual machines.
        _ if says("Amazon EC2") && !says(".metal") => return Some(("Nitro", Some("Amazon EC2"))),
        _ if says("KVM") || says("OpenStack") => "kvm",
        _ if says("QEMU") => "qemu",
        _ if says("VMware") => "VMware",
        _ if says("Microsoft") && says("Virtual Machine") => "VirtualPC",
        _ if says("Bochs") => "bochs",
        _ => return None,
    };
    Some((kind, None))
}

#[cfg(target_arch = "x86_64")]
fn processor_signature() -> Option<String> {
    use std::arch::x86_64::__cpuid;
    const UNDER_HYPERVISOR: u32 = 1 << 31;
    let leaf = (__cpuid(1).ecx & UNDER_HYPERVISOR != 0).then(|| __cpuid(0x4000_0000))?;
    let bytes = [leaf.ebx, leaf.ecx, leaf.edx].map(u32::to_le_bytes).concat();
    Some(String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned())
}

#[cfg(not(target_arch = "x86_64"))]
fn processor_signature() -> Option<String> {
    None
}

fn is_chroot() -> bool {
    let identity = |path: &str| std::fs::metadata(path).ok().map(|found| (found.dev(), found.ino()));
    identity("/proc/1/root/.").is_some_and(|init| Some(init) != identity("/"))
}

fn overrule_by_machine(verdict: &mut Verdict, product: &str, cpu_info: &str) {
    if exists("/proc/vz") {
        verdict.set(if exists("/proc/vz/version") { "openvzhn" } else { "openvzve" }, None);
    }
    if exists("/proc/xen") || exists("/sys/bus/xen") {
        let capabilities = read("/proc/xen/capabilities");
        if exists("/proc/xen/xsd_kva") || capabilities.as_ref().is_some_and(|list| list.contains("control_d")) {
            verdict.set("xen", Some("Xen Dom0"));
        } else if product == "HVM domU" {
            verdict.set("xen", Some("Xen HVM DomU"));
        } else if capabilities.is_some() || exists("/sys/bus/xen/drivers/xenconsole") {
            verdict.set("xen", Some("Xen PV DomU"));
        }
    }
    match product {
        _ if product.contains("RHEV Hypervisor") => verdict.set("kvm", Some("rhev")),
        _ if product.contains("oVirt Node") => verdict.set("kvm", Some("ovirt")),
        _ if product.contains("VirtualBox") => verdict.set("VirtualBox", None),
        _ if product.contains("Google") => verdict.set("gce", None),
        _ if product.contains("BHYVE") => verdict.set("bhyve", None),
        _ if cpu_info.contains("QEMU Virtual CPU") => verdict.set("kvm", None),
        _ => {}
    }
}

fn overrule_by_container(verdict: &mut Verdict, init_environment: &str) {
    let groups = read("/proc/1/cgroup").unwrap_or_default();
    if groups.contains(":/lxc/") || init_environment.contains("container=lxc") {
        verdict.set("container", Some("LXC"));
    } else if groups.contains(":/kubepods/") {
        verdict.subtype = Some("kubernetes".into());
    } else if groups.contains(":/libpod_parent/") {
        verdict.subtype = Some("libpod".into());
    } else if [":/system.slice/docker", ":/docker/", ":/docker-ce/"].iter().any(|group| groups.contains(group)) {
        verdict.set("container", Some("Docker"));
    }
}

fn add_xen_version(probe: &Probe<'_>) {
    let parts = ["major", "minor", "extra"].map(|part| read(format!("/sys/hypervisor/version/{part}")));
    if let [Some(major), Some(minor), Some(extra)] = parts {
        probe.grains.insert("virtual_hv_version", format!("{major}.{minor}{extra}"));
        probe.grains.insert("virtual_hv_version_info", vec![major, minor, extra]);
    }
}
