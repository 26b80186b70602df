import {
  ActionIcon,
  Container,
  Group,
  Text,
  Tooltip,
  useComputedColorScheme,
  useMantineColorScheme,
} from "@mantine/core";
import { LogOut, Moon, Sun } from "lucide-react";
import type { ComponentType, ReactNode } from "react";
import { Link, Redirect, useLocation } from "wouter";
import logo from "./logo.svg";
import { signOut } from "./sign-in.js";

/** One entry of the navigation. */
export interface Section {
  readonly path: string;
  readonly label: string;
  readonly component: ComponentType;
}

function HeaderButton({ label, onClick, children }: { label: string; onClick(): void; children: ReactNode }) {
  return (
    <Tooltip label={label}>
      <ActionIcon variant="subtle" color="gray" size="lg" aria-label={label} onClick={onClick}>
        {children}
      </ActionIcon>
    </Tooltip>
  );
}

export function App({ sections }: { sections: readonly Section[] }) {
  const [location] = useLocation();
  const { toggleColorScheme } = useMantineColorScheme();
  const isDark = useComputedColorScheme() === "dark";
  const current = sections.find(({ path }) => location.startsWith(path));
  if (!current) return <Redirect to={sections[0].path} replace />;
  return (
    <>
      <header className="header">
        <Container size="xl" className="header-row">
          <Group gap="xs" wrap="nowrap">
            <img src={logo} alt="" width={24} height={24} />
            <Text fw={700} size="lg" visibleFrom="xs">
              Pollen
            </Text>
          </Group>
          <nav aria-label="Sections">
            {sections.map((section) => (
              <Link
                key={section.path}
                href={section.path}
                aria-current={section === current ? "page" : undefined}
              >
                {section.label}
              </Link>
            ))}
          </nav>
          <Group gap={0} wrap="nowrap">
            <HeaderButton label={isDark ? "Light theme" : "Dark theme"} onClick={toggleColorScheme}>
              {isDark ? <Sun size={18} /> : <Moon size={18} />}
            </HeaderButton>
            <HeaderButton label="Sign out" onClick={signOut}>
              <LogOut size={18} />
            </HeaderButton>
          </Group>
        </Container>
      </header>
      <Container component="main" size="xl" py="lg">
        <current.component />
      </Container>
    </>
  );
}
